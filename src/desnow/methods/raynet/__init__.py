"""The default method: two small networks that see a point against its neighbours and rays."""
