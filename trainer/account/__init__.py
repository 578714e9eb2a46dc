"""Tests several markets as one account: in money, with sizing, margin and the account's limits."""
