"""Keeps the embeddings on a GPU, which scores them all, rules out the ineligible and picks the best."""

import math
import weakref
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask
from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import BipnetError
from bipnet.service.eligibility import Allowed
from bipnet.service.finders.accelerator import Accelerator, BoundRun, Buffer
from bipnet.service.finders.interface import Sought
from bipnet.service.finders.recall import RecallTest
from bipnet.service.shelf import Shelf

# A recorded run has fixed shapes, so each call is padded to one of these.
SIZES = (1, 8, 32)
DEPTHS = (128, 512, 2048)
PART = 16_384  # items; the best of each part are picked first, since TopK is slow on a long row
ALIGNED = 8  # columns, for the tensor cores
PRECISIONS = {"fp16": (np.float16, "float16", 10), "fp32": (np.float32, "float", 1)}
CHECKED_SESSIONS = 64
CHECKED_RECALL = 0.999

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
best ({type}[sessions, {columns}] queries, {type}[{items}, {columns}] table, bool[{items}] allowed)
    => (int64[sessions, {depth}] rows)
<float lowest = {{-60000}}, int64[1] depth = {{{depth}}}, int64[{parts}, 1] starts = {{{starts}}},
 int64[3] in_parts = {{-1, {parts}, {part}}}, int64[2] in_one = {{-1, {finalists}}}>
{{
    scores = Gemm <transB = 1> (queries, table)
    floor = Cast <to = {code}> (lowest)
    masked = Where(allowed, scores, floor)
    parted = Reshape(masked, in_parts)
    part_scores, places = TopK <sorted = 0> (parted, depth)
    part_rows = Add(places, starts)
    final_scores = Reshape(part_scores, in_one)
    final_rows = Reshape(part_rows, in_one)
    best_scores, winners = TopK <sorted = 0> (final_scores, depth)
    rows = GatherElements <axis = 1> (final_rows, winners)
}}
"""


class ResidentFinder:
    def __init__(self, accelerator: Accelerator, shelf: Shelf, precision: str) -> None:
        self.device, self.method = accelerator.name, f"{precision} scan"
        self._accelerator, self._shelf, self._precision = accelerator, shelf, precision
        self._type, name, code = PRECISIONS[precision]
        self._count, columns = shelf.embeddings.exported.shape
        part = min(PART, self._count)
        starts = range(0, self._count, part)
        self._items, self._columns = len(starts) * part, math.ceil(columns / ALIGNED) * ALIGNED
        self._uploaded: Allowed | None = None
        self._runs: dict[tuple[int, int], BoundRun] = {}
        weakref.finalize(self, accelerator.release, [self._runs])

        # Many short calls, so that the version which is being served gets its turns between them.
        table = self._padded(shelf.embeddings.exported, self._items)
        shared: dict[str, Buffer] = {}
        accelerator.call(self._upload_shared, shared, table)
        for depth in DEPTHS:
            picked = min(depth, part)
            text = GRAPH.format(
                type=name,
                code=code,
                items=self._items,
                columns=self._columns,
                depth=picked,
                part=part,
                parts=len(starts),
                starts=", ".join(map(str, starts)),
                finalists=len(starts) * picked,
            )
            accelerator.call(self._record, shared, text, depth, picked)

    @classmethod
    def checked(cls, accelerator: Accelerator, bundle: Bundle, shelf: Shelf) -> "ResidentFinder":
        """In half precision, unless that loses any of this bundle's best items."""
        recall = RecallTest(bundle, shelf, CHECKED_SESSIONS)
        for precision in PRECISIONS:
            if recall(finder := cls(accelerator, shelf, precision)) >= CHECKED_RECALL:
                return finder
        raise BipnetError(f"{accelerator.name} does not find the items that the CPU does")

    def shortlists(self, queries: Floats, sought: Sequence[Sought]) -> list[Ints]:
        sought = [each.with_few_barred() for each in sought]
        alike = defaultdict(list)
        for at, ((allowed, barred), k) in enumerate(sought):
            needed = k + k // 4 + 32 + len(barred)  # with a margin for the rounding
            alike[allowed, DEPTHS[bisect_left(DEPTHS, needed)]].append(at)
        embeddings, shortlists = self._shelf.embeddings, {}
        for (allowed, depth), group in alike.items():
            for start in range(0, len(group), SIZES[-1]):
                places = group[start : start + SIZES[-1]]
                padded = self._padded(queries[places], SIZES[bisect_left(SIZES, len(places))])
                found: Ints = self._accelerator.call(self._run, padded, allowed, depth)
                for at, rows in zip(places, found, strict=False):
                    shortlists[at] = sought[at].kept(rows[rows < self._count], embeddings)
        return [shortlists[at] for at in range(len(sought))]

    def renewed(self) -> "ResidentFinder":
        return ResidentFinder(self._accelerator, self._shelf, self._precision)

    def _padded(self, values: Floats, rows: int) -> Floats:
        padded = np.zeros((rows, self._columns), dtype=self._type)
        with np.errstate(over="ignore"):  # the check of the precision finds that
            padded[: len(values), : values.shape[1]] = values
        return padded

    def _upload_shared(self, shared: dict[str, Buffer], table: Floats) -> None:
        shared["table"] = self._accelerator.upload(table)
        shared["allowed"] = self._accelerator.upload(np.zeros(self._items, dtype=np.bool_))

    def _record(self, shared: dict[str, Buffer], text: str, depth: int, picked: int) -> None:
        session, upload = self._accelerator.session(text), self._accelerator.upload
        for size in reversed(SIZES):  # the largest first, so that the others fit in its memory
            inputs = shared | {"queries": upload(np.zeros((size, self._columns), dtype=self._type))}
            output = upload(np.zeros((size, picked), dtype=np.int64))
            self._runs[size, depth] = BoundRun(session, size, inputs, output)

    def _run(self, queries: Floats, allowed: Allowed, depth: int) -> Ints:
        run = self._runs[len(queries), depth]
        if allowed is not self._uploaded:
            mask: Mask = np.zeros(self._items, dtype=np.bool_)
            mask[: self._count] = self._shelf.embeddings.settled_part(allowed.mask)
            run.inputs["allowed"].update_inplace(mask)
            self._uploaded = allowed
        run.inputs["queries"].update_inplace(queries)
        return run()
