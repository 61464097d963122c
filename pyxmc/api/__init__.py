"""The entry points that join the layers below."""
