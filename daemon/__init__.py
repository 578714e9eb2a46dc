"""The live loop: terminal adapter, routing, risk, journal, schedule and monitoring."""
