"""The HTML pages, their plots, and the tables that they share with the terminal."""
