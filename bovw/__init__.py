"""A bag-of-visual-words toolkit. Each name is imported on first use."""

lazy from bovw import cluster
lazy from bovw._core.errors import BovwError, BovwWarning, UnreadableImageError
lazy from bovw._core.registry import register
lazy from bovw._runtime.remote import on_cluster
lazy from bovw.classify.assessment import Assessment, evaluate
lazy from bovw.classify.classifier import ImageClassifier, preset
lazy from bovw.classify.explanation import Explanation
lazy from bovw.classify.prediction import Prediction, Predictions, predict
lazy from bovw.classify.svm import SVM
lazy from bovw.classify.training import Training, train
lazy from bovw.cutout.batch import cut_out_images
lazy from bovw.cutout.figure import Cutout, cut_out
lazy from bovw.duplicates.finder import find_duplicates
lazy from bovw.duplicates.moving import Moves, move_copies, restore_copies
lazy from bovw.duplicates.results import Duplicates
lazy from bovw.encode.base import Encoder
lazy from bovw.encode.export import encode_images
lazy from bovw.encode.fisher import Fisher
lazy from bovw.encode.histogram import Histogram
lazy from bovw.encode.pooled import Pooled
lazy from bovw.encode.vectorizer import ImageVectorizer
lazy from bovw.encode.vlad import VLAD
lazy from bovw.features.base import Features
lazy from bovw.features.color import DenseColor
lazy from bovw.features.dense_sift import DenseSIFT
lazy from bovw.features.learned import Learned
lazy from bovw.features.opencv import ORB, OpenCV
lazy from bovw.features.sift import SIFT
lazy from bovw.groups.organization import Organization, organize
lazy from bovw.io.folders import list_images
lazy from bovw.io.images import read_image
lazy from bovw.io.labels import list_labeled_images
lazy from bovw.persistence.index_file import update_index
lazy from bovw.persistence.store import load, save
lazy from bovw.places.detector import Closure, LoopDetector
lazy from bovw.places.loops import Loops, find_loops
lazy from bovw.places.pairs import choose_pairs
lazy from bovw.places.routes import follow_route
lazy from bovw.search.index import ImageIndex
lazy from bovw.search.results import Hit, SearchResult
lazy from bovw.segment.colors import ColorSegmenter
lazy from bovw.segment.painted import StrokeSegmenter
lazy from bovw.segment.regions import RegionSegmenter
lazy from bovw.segment.survey import Survey, segment_images
lazy from bovw.table.clusterer import TableClusterer
lazy from bovw.table.clustering import Clustering
lazy from bovw.vocabulary.vocabulary import Vocabulary

__version__ = "0.4.0"
__all__ = [
    "ORB",
    "SIFT",
    "SVM",
    "VLAD",
    "Assessment",
    "BovwError",
    "BovwWarning",
    "Closure",
    "Clustering",
    "ColorSegmenter",
    "Cutout",
    "DenseColor",
    "DenseSIFT",
    "Duplicates",
    "Encoder",
    "Explanation",
    "Features",
    "Fisher",
    "Histogram",
    "Hit",
    "ImageClassifier",
    "ImageIndex",
    "ImageVectorizer",
    "Learned",
    "LoopDetector",
    "Loops",
    "Moves",
    "OpenCV",
    "Organization",
    "Pooled",
    "Prediction",
    "Predictions",
    "RegionSegmenter",
    "SearchResult",
    "StrokeSegmenter",
    "Survey",
    "TableClusterer",
    "Training",
    "UnreadableImageError",
    "Vocabulary",
    "choose_pairs",
    "cluster",
    "cut_out",
    "cut_out_images",
    "encode_images",
    "evaluate",
    "find_duplicates",
    "find_loops",
    "follow_route",
    "list_images",
    "list_labeled_images",
    "load",
    "move_copies",
    "on_cluster",
    "organize",
    "predict",
    "preset",
    "read_image",
    "register",
    "restore_copies",
    "save",
    "segment_images",
    "train",
    "update_index",
]
