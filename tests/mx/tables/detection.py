import numpy as np

from tests.mx.cases import Case, integers, normal, uniform, values


def boxes(*shape, seed=0):
    corner = uniform(0, 0.5, *shape, 2, seed=seed)
    return np.concatenate([corner, corner + uniform(0.2, 0.5, *shape, 2, seed=seed)], -1)


def distinct(*shape):
    """Scores with no ties, whose order MXNet leaves to an unstable sort."""
    count = int(np.prod(shape))
    return ((np.random.RandomState(count).permutation(count) + 1) / (count + 1)).reshape(shape).astype("float32")


def modulated_convolution(x, offset, mask, weight):
    """Under `DEFORMED` and `GROUPED`. A bilinear reading weighs each pixel by a tent around the tap."""
    out = np.zeros((2, 4, 3, 3), x.dtype)
    for n, f, y, z, i, j in np.ndindex(*out.shape, 2, 3):
        group, tap = f // 2, f // 2 * 6 + i * 3 + j
        down = np.maximum(1 - abs(np.arange(4) - (2 * y - 1 + i + offset[n, 2 * tap, y, z])), 0)
        across = np.maximum(1 - abs(np.arange(5) - (z - 1 + 2 * j + offset[n, 2 * tap + 1, y, z])), 0)
        out[n, f, y, z] += mask[n, tap, y, z] * weight[f, :, i, j] @ (down @ x[n, 2 * group : 2 * group + 2] @ across)
    return out


IMAGES = normal(2, 2, 6, 7)
ROIS = values([0, 1.2, 0.7, 9.6, 8.1], [1, 3, 5, 4, 5.4], [1, -3, -2, 20, 7], [0, 30, 30, 40, 40])
DETECTIONS = np.concatenate([integers(-1, 2, 2, 9, 1), distinct(2, 9, 1), boxes(2, 9)], -1)
LABELS = np.concatenate([integers(0, 3, 3, 3, 1), boxes(3, 3, seed=1)], -1)
LABELS[1, 1:] = LABELS[2] = -1
ANCHORS = boxes(1, 14, seed=2)
SSD = distinct(2, 3, 14), normal(2, 56), ANCHORS
RPN = {"scales": (1, 2), "ratios": (0.5, 2), "feature_stride": 8, "rpn_min_size": 5, "output_score": True}
DEFORMED = {"kernel": (2, 3), "num_filter": 4, "stride": (2, 1), "pad": (1, 1), "dilate": (1, 2)}
GROUPED = {"num_group": 2, "num_deformable_group": 2}
OFFSETS = normal(2, 24, 3, 3) + np.float32(0.003)

CASES = [
    Case("contrib.box_iou", "every pair", boxes(2, 2), boxes(3)),
    Case("contrib.box_iou", "centres", boxes(3), boxes(2), format="center"),
    Case("contrib.box_iou", "no area", values([1, 1, 1, 1], [2, 2, 0, 0]), values([1, 1, 1, 1], [0, 0, 3, 3])),
    Case("contrib.box_nms", "one class", DETECTIONS, overlap_thresh=0.3).compiled(),
    Case("contrib.box_nms", "by class", DETECTIONS, overlap_thresh=0.2, id_index=0, valid_thresh=0.2),
    Case("contrib.box_nms", "forced", DETECTIONS, id_index=0, background_id=1, force_suppress=True, topk=4),
    Case("contrib.box_nms", "from centres", DETECTIONS[0], overlap_thresh=0.2, in_format="center"),
    Case("contrib.box_nms", "to centres", DETECTIONS[None, ..., 1:], score_index=0, coord_start=1, out_format="center"),
    Case("contrib.box_nms", "nothing valid", DETECTIONS, valid_thresh=2),
    Case("contrib.box_nms", "rows too short", DETECTIONS, coord_start=3).refused(),
    Case("contrib.bipartite_matching", "highest", distinct(2, 4, 3), threshold=0.6),
    Case("contrib.bipartite_matching", "lowest", distinct(4, 5), threshold=0.9, is_ascend=True, topk=2),
    Case(
        "contrib.box_encode",
        "ordinary",
        values([1, -1, 0], [1, 1, 0]),
        values([1, 0, 0], [0, 1, 1]),
        boxes(2, 3),
        boxes(2, 2),
        values(0, 0.1, 0.2, 0.3),
        values(0.1, 0.1, 0.2, 0.2),
    ),
    Case("contrib.box_decode", "centres", normal(2, 3, 4), boxes(1, 3), std0=0.1, std1=0.2, std2=0.3, std3=0.4),
    Case("contrib.box_decode", "clipped", normal(2, 3, 4), boxes(1, 3), clip=0.3, format="corner"),
    Case("contrib.MultiBoxPrior", "oblong", normal(1, 1, 2, 3), sizes=(0.4, 0.9), ratios=(2, 1, 0.5), clip=True),
    Case("contrib.MultiBoxPrior", "steps", normal(2, 1, 2, 2), steps=(0.3, 0.2), offsets=(0.1, 0.8)).compiled(),
    Case("contrib.MultiBoxTarget", "ordinary", ANCHORS, LABELS, normal(3, 4, 14), variances=(0.1, 0.2, 0.3, 0.4)),
    Case("contrib.MultiBoxTarget", "best only", ANCHORS, LABELS, normal(3, 4, 14), overlap_threshold=0),
    Case(
        "contrib.MultiBoxTarget",
        "mined",
        ANCHORS,
        LABELS,
        normal(3, 4, 14),
        negative_mining_ratio=1.5,
        negative_mining_thresh=0.3,
        ignore_label=-2,
    ).compiled(),
    Case("contrib.MultiBoxDetection", "by class", *SSD, threshold=0.4, nms_threshold=0.3).compiled(),
    Case("contrib.MultiBoxDetection", "top few", *SSD, force_suppress=True, nms_topk=5, clip=False, threshold=0.3),
    Case("contrib.MultiBoxDetection", "unsuppressed", *SSD, nms_threshold=0, threshold=0.6, variances=(1, 1, 0.5, 0.5)),
    Case("contrib.MultiBoxDetection", "too few offsets", SSD[0], normal(2, 52), ANCHORS).refused(),
    Case(
        "contrib.Proposal",
        "repeats",
        distinct(1, 8, 4, 5),
        normal(1, 16, 4, 5) / 4,
        values([26, 33, 1.5]),
        rpn_pre_nms_top_n=12,
        rpn_post_nms_top_n=11,
        threshold=0.3,
        **RPN,
    ).compiled(),
    Case(
        "contrib.MultiProposal",
        "corners",
        distinct(2, 8, 3, 4),
        normal(2, 16, 3, 4),
        values([24, 32, 1], [17, 25, 1.2]),
        rpn_post_nms_top_n=5,
        iou_loss=True,
        **RPN,
    ),
    Case("ROIPooling", "ordinary", distinct(2, 2, 6, 7) - 0.5, ROIS, pooled_size=(2, 3), spatial_scale=0.5).compiled(),
    Case("ROIPooling", "four columns", IMAGES, ROIS[:, 1:], pooled_size=(2, 3), spatial_scale=0.5).refused(),
    Case("contrib.ROIAlign", "adaptive", IMAGES, ROIS, pooled_size=(2, 3), spatial_scale=0.6).compiled(),
    Case(
        "contrib.ROIAlign", "aligned", IMAGES, ROIS, pooled_size=(3, 2), spatial_scale=0.5, sample_ratio=2, aligned=True
    ),
    Case(
        "contrib.ROIAlign",
        "sensitive",
        normal(2, 8, 3, 4),
        ROIS,
        pooled_size=(2, 2),
        spatial_scale=0.3,
        position_sensitive=True,
    ),
    Case("contrib.PSROIPooling", "ordinary", normal(2, 8, 3, 4), ROIS, spatial_scale=0.3, output_dim=2, pooled_size=2),
    Case(
        "contrib.PSROIPooling",
        "fewer groups",
        normal(2, 4, 5, 4),
        ROIS,
        spatial_scale=0.5,
        output_dim=1,
        pooled_size=3,
        group_size=2,
    ),
    Case(
        "contrib.DeformablePSROIPooling",
        "two classes",
        normal(2, 16, 3, 4),
        ROIS,
        normal(4, 4, 2, 2),
        spatial_scale=0.3,
        output_dim=4,
        group_size=2,
        pooled_size=3,
        part_size=2,
        sample_per_part=2,
        trans_std=0.1,
    ).compiled(),
    Case(
        "contrib.DeformablePSROIPooling",
        "unmoved",
        IMAGES,
        ROIS,
        spatial_scale=0.5,
        output_dim=2,
        group_size=1,
        pooled_size=2,
        no_trans=True,
    ),
    Case(
        "contrib.DeformableConvolution",
        "grouped",
        normal(2, 4, 4, 5),
        OFFSETS,
        normal(4, 2, 2, 3),
        normal(4),
        **DEFORMED,
        **GROUPED,
    ).compiled(),
    Case(
        "contrib.ModulatedDeformableConvolution",
        "grouped",
        normal(2, 4, 4, 5),
        OFFSETS,
        uniform(0, 1, 2, 12, 3, 3),
        normal(4, 2, 2, 3),
        no_bias=True,
        **DEFORMED,
        **GROUPED,
    ).defined_by(modulated_convolution),
]
