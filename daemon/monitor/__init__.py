"""Watching a daemon: its page, heartbeat and alerts.

All of it runs on threads of the supervisor and reads only files, so it cannot delay an order.
"""
