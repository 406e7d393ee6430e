from . import cluster as cluster
from .classify.classifier import ImageClassifier as ImageClassifier
from .classify.explanation import Explanation as Explanation
from .classify.svm import SVM as SVM
from .encode.fisher import Fisher as Fisher
from .encode.histogram import Histogram as Histogram
from .encode.vectorizer import ImageVectorizer as ImageVectorizer
from .encode.vlad import VLAD as VLAD
from .errors import BovwError as BovwError
from .errors import BovwWarning as BovwWarning
from .errors import UnreadableImageError as UnreadableImageError
from .features.base import Features as Features
from .features.color import DenseColor as DenseColor
from .features.dense_sift import DenseSIFT as DenseSIFT
from .features.sparse import ORB as ORB
from .features.sparse import SIFT as SIFT
from .io.folders import list_images as list_images
from .io.images import read_image as read_image
from .io.labels import list_labeled_images as list_labeled_images
from .search.index import ImageIndex as ImageIndex
from .search.results import Hit as Hit
from .search.results import SearchResult as SearchResult
from .segment.colors import ColorSegmenter as ColorSegmenter
from .segment.regions import RegionSegmenter as RegionSegmenter
from .store import load as load
from .store import save as save

__version__: str
