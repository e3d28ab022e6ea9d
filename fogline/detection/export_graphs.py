"""The predictor's steps before and after the network, as ONNX graphs.

They are written out because they size tensors by computed values, which torch's exporter follows poorly.
"""

import onnx
import onnx.parser

from ..images import WorkingSize
from .predictor import GREY, STRIDE
from .suppression import MOST_CANDIDATES, MOST_DETECTIONS, SCORE_FLOOR

OPSET = 18


def _resize(source: str, result: str, axis: int) -> str:
    """Nodes that resize one axis of a float (H, W, 3) image as `images.resize` does, to within a grey level.

    ONNX has no area resizing. But a new pixel is the mean of a window of old ones: as wide as the step for area
    resizing, and one pixel wide for linear. That mean is a difference of two values of the running sum.
    """

    def running_sum_at(edge: str) -> str:
        return f"""
        {edge}_floor = Floor({edge})
        {edge}_pixel = Min({edge}_floor, @last)
        {edge}_index = Cast<to = 7>({edge}_pixel)
        {edge}_part = Sub({edge}, {edge}_pixel)
        {edge}_column = Unsqueeze({edge}_part, @later_axes)
        {edge}_share = Cast<to = 1>({edge}_column)
        {edge}_whole = Gather<axis = {axis}>(@sums, {edge}_index)
        {edge}_value = Gather<axis = {axis}>({source}, {edge}_index)
        {edge}_rest = Mul({edge}_value, {edge}_share)
        {edge}_sum = Add({edge}_whole, {edge}_rest)"""

    return f"""
        @axis = Constant<value_int = {axis}>()
        @later_axes = Constant<value_ints = {[1, 2][: 2 - axis]}>()
        @old = Gather(old_size, @axis)
        @new = Gather(new_size, @axis)
        @last = Sub(@old, one)
        @step = Div(@old, @new)
        @window = Where(shrinks, @step, one)
        @reach = Mul(@window, half)
        @room = Sub(@old, @window)
        @middles = Range(half, @new, one)
        @centres = Mul(@middles, @step)
        @unclipped = Sub(@centres, @reach)
        @start = Clip(@unclipped, zero, @room)
        @end = Add(@start, @window)
        @sums = CumSum<exclusive = 1>({source}, @axis)
        {running_sum_at("@start")}
        {running_sum_at("@end")}
        @total = Sub(@end_sum, @start_sum)
        @count = Cast<to = 1>(@window)
        {result} = Div(@total, @count)
    """.replace("@", f"{result}_")


def preparation(size: WorkingSize) -> onnx.GraphProto:
    """`image` to the network's input `padded`, with the sizes (height, width) that lead back to the image's pixels."""
    return onnx.parser.parse_graph(f"""
    preparation (uint8[height, width, 3] image) => (float[1, 3, ?, ?] padded, double[2] old_size, double[2] new_size)
    <
        double zero = {{0}}, double half = {{0.5}}, double one = {{1}}, double stride = {{{STRIDE}}},
        double short_limit = {{{size.short_side}}}, double long_limit = {{{size.long_side}}},
        float grey = {{{GREY}}}, float white = {{255}},
        int64 across = {{1}}, int64[1] front = {{0}}, int64[2] no_padding = {{0, 0}}, int64[2] sides = {{0, 1}}
    > {{
        old_shape = Shape<end = 2>(image)
        old_size = Cast<to = 11>(old_shape)
        short_side = ReduceMin(old_size)
        long_side = ReduceMax(old_size)
        short_scale = Div(short_limit, short_side)
        long_scale = Div(long_limit, long_side)
        scale = Min(short_scale, long_scale)
        exact_size = Mul(old_size, scale)
        rounded_size = Round(exact_size)
        new_size = Max(rounded_size, one)
        smaller = Less(new_size, old_size)
        shrinks = Gather(smaller, across)

        pixels = Cast<to = 1>(image)
        {_resize("pixels", "rows", 0)}
        {_resize("rows", "resized", 1)}
        levels = Round(resized)

        cells = Div(new_size, stride)
        whole_cells = Ceil(cells)
        padded_size = Mul(whole_cells, stride)
        missing = Sub(padded_size, new_size)
        padding_after = Cast<to = 7>(missing)
        padding = Concat<axis = 0>(no_padding, padding_after)
        canvas = Pad(levels, padding, grey, sides)
        planes = Transpose<perm = [2, 0, 1]>(canvas)
        batch = Unsqueeze(planes, front)
        padded = Div(batch, white)
    }}""")


def selection(classes: int, threshold: float, nms_iou: float) -> onnx.GraphProto:
    """`suppression.suppress` and the threshold, from one image's candidates to boxes in its own pixels."""
    return onnx.parser.parse_graph(f"""
    selection (float[?, 4] all_boxes, float[?] all_scores, double[2] old_size, double[2] new_size)
        => (float[found, 4] boxes, float[found] scores, int64[found] classes)
    <
        int64[1] most_candidates = {{{MOST_CANDIDATES}}}, int64[1] most_detections = {{{MOST_DETECTIONS}}},
        int64 class_count = {{{classes}}}, int64[1, {classes}, 1] every_class = {{{str(list(range(classes)))[1:-1]}}},
        float threshold = {{{threshold:.9e}}}, float floor = {{{SCORE_FLOOR:.9e}}}, float nms_iou = {{{nms_iou:.9e}}},
        float nothing = {{0}}, int64[4] xyxy = {{1, 0, 1, 0}}, int64[1] first_axis = {{0}}, int64[1] last_axis = {{1}},
        int64 box_column = {{2}}
    > {{
        offered = Shape(all_scores)
        taken = Min(offered, most_candidates)
        best, index = TopK(all_scores, taken)
        best_classes = Mod(index, class_count)
        best_boxes = Gather(all_boxes, index)
        new_corners = Gather(new_size, xyxy)
        limits = Cast<to = 1>(new_corners)
        from_zero = Max(best_boxes, nothing)
        clipped = Min(from_zero, limits)

        near, far = Split<axis = 1, num_outputs = 2>(clipped)
        extents = Sub(far, near)
        least_extent = ReduceMin<keepdims = 0>(extents, last_axis)
        has_area = Greater(least_extent, nothing)
        confident = GreaterOrEqual(best, threshold)
        real = And(has_area, confident)
        of_class = Equal(every_class, best_classes)
        competes = And(of_class, real)
        class_scores = Where(competes, best, nothing)
        shared_boxes = Unsqueeze(clipped, first_axis)
        selected = NonMaxSuppression(shared_boxes, class_scores, most_detections, nms_iou, floor)

        survivors = Gather<axis = 1>(selected, box_column)
        survivor_scores = Gather(best, survivors)
        survived = Shape(survivors)
        given = Min(survived, most_detections)
        scores, order = TopK(survivor_scores, given)
        kept = Gather(survivors, order)
        classes = Gather(best_classes, kept)
        kept_boxes = Gather(clipped, kept)
        old_corners = Gather(old_size, xyxy)
        exact_growth = Div(old_corners, new_corners)
        growth = Cast<to = 1>(exact_growth)
        boxes = Mul(kept_boxes, growth)
    }}""")
