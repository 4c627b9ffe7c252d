"""What the web page reads and does beyond the REST API. These routes are private, and change with the page."""
