"""`swayrec serve`: an export behind HTTP, with a page for phones. It needs the extra `serve`."""
