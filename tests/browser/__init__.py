"""A package, so that its modules share one browser, one server and one page."""
