"""From a table to the forecasts that can be made, and when each outcome became public."""
