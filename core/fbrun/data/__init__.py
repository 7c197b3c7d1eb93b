"""From a user's file to a panel of forecasts waiting to be made."""
