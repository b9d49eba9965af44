"""A model in service: fitting the champion's blueprint, saving it, forecasting with it."""
