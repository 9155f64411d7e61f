"""Other tools' logs in, a Parquet log and a study file out."""
