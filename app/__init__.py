"""The Densigraph service: procedures, modes, HTTP, GQL and the command line."""
