"""Tables of numbers in CSV files, as people and spreadsheets save them."""
