"""`linwise run` puts this folder on `PYTHONPATH` where Python does not read linwise.pth."""
