import desnow
from desnow.stream.sources import of_clouds
from desnow.view.labels import Labelling
from desnow.view.sequences import Framer


def make_frame(cloud, methods, labels=None):
    settings = {name: desnow.Cleaner(method).settings for name, method in methods.items()}
    (frame,) = Framer(settings, Labelling(given={0: labels})).frames(of_clouds([cloud]), [0])
    return frame
