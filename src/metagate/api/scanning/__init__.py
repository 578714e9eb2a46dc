"""The steps of a scan: finding bars, planning the tries, and writing their config blocks."""
