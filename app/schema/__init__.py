"""What every layer shares: the API's base models, validation, settings and typed errors."""
