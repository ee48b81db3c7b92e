"""The HTTP API: one router a file, gathered in `application`."""
