"""Fitted clusterings, which the library and the service share."""
