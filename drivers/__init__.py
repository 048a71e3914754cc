"""The device interfaces and the real devices behind them."""
