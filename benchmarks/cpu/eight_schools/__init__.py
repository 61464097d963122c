"""Eight schools as a user's whole script for each library. Each prints its fit's type and the mean of `mu`."""
