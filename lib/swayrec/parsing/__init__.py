"""What users' cells mean: column names, ids, lists, times, and the requests made of them."""
