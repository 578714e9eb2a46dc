"""Brings the journal into line with the broker's orders, positions and deals."""
