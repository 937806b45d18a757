"""One self-contained page that shows what the stored wisdom says."""
