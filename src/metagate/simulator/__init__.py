"""A stand-in for the MetaTrader 5 terminal, with faults on request, and generated markets."""
