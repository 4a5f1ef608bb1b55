"""From a study to Snakemake's jobs and their Parquet files."""
