"""Users' models: how they are copied, seeded, fitted and read. No framework is imported before it is used."""
