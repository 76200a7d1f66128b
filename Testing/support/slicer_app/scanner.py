"""An OpenIGTLink stream that ends in a real volume node."""

import slicer
import vtk
from vtkmodules.util.numpy_support import get_vtk_array_type, vtk_to_numpy

from support.slicer_app.scenes import DICOM


class Scanner:
    """As in SlicerOpenIGTLink's connector, one image is overwritten in place, again and again."""

    def __init__(self, transmit, picture):
        self._transmit, self._image = transmit, vtk.vtkImageData()
        className = "vtkMRMLVectorVolumeNode" if picture.ndim == 3 else "vtkMRMLScalarVolumeNode"
        self.volume = slicer.mrmlScene.AddNewNodeByClass(className, "Image_Reference")
        self.volume.CreateDefaultDisplayNodes()
        self.send(picture)

    def send(self, picture, ijkToRas=DICOM):
        message, image = self._transmit(picture, ijkToRas), self._image
        values = message.image
        if image.GetDimensions() != values.shape[2::-1]:
            image.SetDimensions(values.shape[2::-1])
            image.AllocateScalars(get_vtk_array_type(picture.dtype), values[0, 0, 0].size)
        vtk_to_numpy(image.GetPointData().GetScalars()).reshape(values.shape)[:] = values
        image.GetPointData().GetScalars().Modified()
        image.Modified()
        with slicer.util.NodeModify(self.volume):
            self.volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(message.ijk_to_world_matrix))
            self.volume.SetAndObserveImageData(image)
            self.volume.Modified()
        slicer.app.processEvents()
