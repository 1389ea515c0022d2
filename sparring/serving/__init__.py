"""`sparring serve`: agents behind an HTTP service, and a page to play on."""
