"""Why an item was recommended. Explanations are worked out from finished lists, so they change none."""
