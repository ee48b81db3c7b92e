"""The procedures: one module and one record each."""
