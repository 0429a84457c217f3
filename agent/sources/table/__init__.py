"""CSV and TSV files as people and their tools really save them."""
