"""The Recommender and its HTTP interface."""
