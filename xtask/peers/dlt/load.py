"""load.py URL FILE: appends receipts with dlt's fastest route, Arrow batches and COPY."""

import sys

import dlt
import pyarrow as pa
from pyarrow import csv, json, parquet

TYPES = {
    "receipt_id": pa.int64(),
    "units": pa.int32(),
    "amount": pa.decimal128(15, 2),
    "booked_at": pa.timestamp("us"),
}


@dlt.resource(name="t", write_disposition="append", columns={"booked_at": {"timezone": False}})
def receipts(path):
    if path.endswith(".parquet"):
        yield from parquet.ParquetFile(path).iter_batches(batch_size=100_000)
    elif path.endswith(".jsonl"):
        texts = {name: pa.string() for name in ["account", "currency", "status", "memo"]}
        yield from json.open_json(
            path,
            read_options=json.ReadOptions(block_size=8 << 20),
            parse_options=json.ParseOptions(explicit_schema=pa.schema(TYPES | texts)),
        )
    else:
        yield from delimited(path)


def delimited(path):
    return csv.open_csv(
        path,
        read_options=csv.ReadOptions(block_size=8 << 20),
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(column_types=TYPES, strings_can_be_null=True),
    )


url, path = sys.argv[1:]
# Several files are loaded side by side, and none is worth compressing.
dlt.config["data_writer.file_max_items"] = 250_000
dlt.config["data_writer.disable_compression"] = True
# dlt insists on a password, which the server does not ask for.
destination = dlt.destinations.postgres(url.replace("postgres://postgres@", "postgresql://postgres:unused@"))
pipeline = dlt.pipeline("receipts", "pipelines", destination=destination, dataset_name="public")
pipeline.run(receipts(path), loader_file_format="csv")
