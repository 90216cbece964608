"""What every page shares: tables, the style of plots, and templates."""
