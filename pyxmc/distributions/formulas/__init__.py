"""The numerical pieces that several families of distributions share."""
