"""A data frame's rows as cached blocks, and the rounds of questions that go over them.

A task keeps nothing between rounds, so Spark may retry any of them, anywhere. Bad input comes back
as a value and is raised on the driver: raised in a task, it would be retried and then buried in a
Java stack trace.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import RDD, StorageLevel, TaskContext
from pyspark.serializers import NoOpSerializer
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema

from hingeline import _core
from hingeline._types import Arrays, Codes, Floats, Rows
from hingeline.spark._vectors import as_features

#: Features, labels and weights; or what was wrong with them.
Block = tuple[Arrays, Codes, Floats | None] | ValueError
Answer = bytes | ValueError

#: Small enough to stay in the processor's cache on its way from the JVM, which halves a round.
_BLOCK_MEGABYTES = 3

#: The rows in one Arrow batch. The session's default of 10,000 makes the JVM grow huge buffers.
_BATCH_ROWS = 500

#: Blocks are joined until they have this many bytes for each number of overhead, or in all.
_BYTES_PER_NUMBER, _JOINED_BYTES = 128, 128 << 20

#: Up to this many answers go straight to the driver: another stage would cost more than it saves.
_DIRECT_ANSWERS = 16


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Half the bytes to cache and read in each round, if that changes no number."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if (single == values).all() else values


def _block(batches: list[pa.RecordBatch]) -> Block:
    vectors, *numbers = (batches[0] if len(batches) == 1 else pa.concat_batches(batches)).columns
    labels, *weights = (column.to_numpy(zero_copy_only=False) for column in numbers)
    valid = (labels >= 0) & (labels < 2**31) & (labels == np.floor(labels))
    if not valid.all():
        return ValueError(f"Labels must be 0, 1, 2 and so on, but one is {labels[~valid][0]}.")
    try:
        x = as_features(vectors)
    except ValueError as error:
        return error
    x = (_narrowed(x[0]), *x[1:]) if isinstance(x, tuple) else _narrowed(x)
    return x, labels.astype(np.uint32), weights[0] if weights else None


def _pack(schema: pa.Schema, megabytes: float, messages: Iterable[bytes]) -> Iterator[Block]:
    """Cuts or gathers one partition's Arrow batches into blocks."""
    held: list[pa.RecordBatch] = []
    held_bytes, size = 0, (megabytes or _BLOCK_MEGABYTES) * 2**20
    for message in messages:
        batch = pa.ipc.read_record_batch(pa.py_buffer(message), schema)
        step = max(math.ceil(len(batch) / math.ceil(len(message) / size)), 1)
        for start in range(0, len(batch), step):
            held.append(batch.slice(start, step))
            held_bytes += held[-1].nbytes
            if held_bytes >= size / 2:
                yield _block(held)
                held, held_bytes = [], 0
    if held:
        yield _block(held)


def _merged(answers: list[Answer]) -> Answer:
    errors = [answer for answer in answers if isinstance(answer, ValueError)]
    return errors[0] if errors else _core.merge([one for one in answers if isinstance(one, bytes)])


def _kind(block: Any) -> tuple[bool, int]:
    """Whether it is sparse, and its width."""
    x = block[0]
    return (True, x[3]) if isinstance(x, tuple) else (False, x.shape[1])


def _join(blocks: list[Any]) -> Any:
    """One block of all their rows. They must be of one kind."""
    if len(blocks) == 1:
        return blocks[0]
    xs, labels, weights = zip(*blocks, strict=True)
    if isinstance(xs[0], tuple):
        values, indices, offsets, widths = zip(*xs, strict=True)
        ends = np.concatenate([[0], *map(np.diff, offsets)]).astype(np.uintp).cumsum(dtype=np.uintp)
        x: Arrays = np.concatenate(values), np.concatenate(indices), ends, widths[0]
    else:
        x = np.concatenate(xs)
    return x, np.concatenate(labels), None if weights[0] is None else np.concatenate(weights)


def _joined(blocks: Iterable[Any], overhead: int) -> Iterator[Any]:
    """Joins runs of blocks that would be small beside a question's overhead."""
    for (sparse, width), run in groupby(map(_checked, blocks), _kind):
        held, held_bytes = [], 0
        for block in run:
            held.append(block)
            held_bytes += (block[0][0] if sparse else block[0]).nbytes
            if held_bytes >= min(_BYTES_PER_NUMBER * overhead * width, _JOINED_BYTES):
                yield _join(held)
                held, held_bytes = [], 0
        if held:
            yield _join(held)


def _answer(question: bytes, overhead: int, partition: int, blocks: Iterable[Block]) -> list[Any]:
    task, first_rows = TaskContext.get(), [0]

    def numbered() -> Iterator[tuple[int, Rows]]:
        for number, (x, labels, weights) in enumerate(_joined(blocks, overhead)):
            yield partition << 32 | number, (x, labels, int(labels.max()) + 1, weights)
            first_rows[0] += len(labels)

    try:
        answer = _core.answer(question, numbered(), max(int(task.cpus()), 1) if task else 1)
    except ValueError as error:
        where = f"Counting from row {first_rows[0]} of partition {partition}"
        return [(partition, ValueError(f"{where}: {error}"))]
    return [(partition, answer)]


def reduce_in_order(
    values: RDD[tuple[int, Any]], fold: Callable[[list[Any]], Any], depth: int
) -> list[Any]:
    """Folds each partition's numbered value in a tree whose shape is fixed, until few are left.

    Spark's own `treeReduce` folds values as they arrive, so its sums differ from run to run.
    """

    def ordered(numbered: Iterable[tuple[int, Any]]) -> list[Any]:
        return [value for _, value in sorted(numbered, key=lambda pair: pair[0])]

    count = values.getNumPartitions()
    fan = max(math.ceil(count ** (1 / depth)), _DIRECT_ANSWERS)
    while count > fan:
        count = math.ceil(count / fan)
        values = values.groupBy(lambda pair: pair[0] // fan, count, int)
        values = values.mapValues(lambda numbered: fold(ordered(numbered)))
    return ordered(values.collect())


def _arrow_batches(rows: DataFrame) -> RDD[bytes]:
    """The public route to them passes the rows through Python twice, and is three times slower."""
    # A session of its own sets the batches' size, and leaves the user's settings alone.
    session = rows.sparkSession._jsparkSession.newSession()
    session.conf().set("spark.sql.execution.arrow.maxRecordsPerBatch", str(_BATCH_ROWS))
    writer = session.createDataFrame([], rows._jdf.schema())
    batches = writer.toArrowBatchRdd(rows._jdf.queryExecution().executedPlan()).toJavaRDD()
    return RDD(batches, rows.sparkSession.sparkContext, NoOpSerializer())


class Blocks:
    """Rows cached on the executors for the length of a `with` block."""

    def __init__(self, rows: DataFrame, megabytes: float, depth: int) -> None:
        """`rows` has the vectors, the labels and perhaps the weights. A size of 0 is automatic."""
        pack = partial(_pack, to_arrow_schema(rows.schema), megabytes)
        self._blocks = _arrow_batches(rows).mapPartitions(pack)
        self._depth, self.rounds = depth, 0

    def __enter__(self) -> Self:
        # Blocks are bytes already. At a serialised level, every round would also decompress them.
        self._blocks.persist(StorageLevel.MEMORY_AND_DISK_DESER)
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks.unpersist()

    def ask(self, question: bytes, overhead: int) -> list[bytes]:
        """One round: the blocks' answers, merged into a few. The first also fills the cache."""
        self.rounds += 1
        answers = self._blocks.mapPartitionsWithIndex(partial(_answer, question, overhead))
        return [*map(_checked, reduce_in_order(answers, _merged, self._depth))]


def _checked(value: Any) -> Any:
    if isinstance(value, ValueError):
        raise value
    return value
