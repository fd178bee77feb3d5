"""load.py append|merge URL|PATH FILE: loads receipts by dlt's fastest route, as Arrow batches."""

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


def with_times_as_text(batch):
    """SQLAlchemy would spell them with six zeros more than the others do."""
    at = batch.schema.get_field_index("booked_at")
    return batch.set_column(at, "booked_at", batch[at].cast(pa.timestamp("s")).cast(pa.string()))


disposition, location, path = sys.argv[1:]
# Several files are loaded side by side, and none is worth compressing.
dlt.config["data_writer.file_max_items"] = 250_000
dlt.config["data_writer.disable_compression"] = True
if location.startswith("postgres://"):
    # dlt insists on a password, which the server does not ask for.
    url = location.replace("postgres://postgres@", "postgresql://postgres:unused@")
    destination, dataset, file_format = dlt.destinations.postgres(url), "public", "csv"
    rows = dlt.resource(receipts(path), name="t", columns={"booked_at": {"timezone": False}})
else:
    destination, dataset, file_format = dlt.destinations.sqlalchemy(f"sqlite:///{location}"), "main", "parquet"
    rows = dlt.resource(map(with_times_as_text, receipts(path)), name="t")
    dlt.config["load.workers"] = 1
if disposition == "merge":
    # This strategy is faster than the default, which deletes and inserts.
    rows.apply_hints(write_disposition={"disposition": "merge", "strategy": "upsert"}, primary_key="receipt_id")
pipeline = dlt.pipeline("receipts", "pipelines", destination=destination, dataset_name=dataset)
pipeline.run(rows, loader_file_format=file_format)
