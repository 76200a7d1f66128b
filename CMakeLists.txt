cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(EMASAMSegment)

# Utilities/package.py reads these too. docs/listing.md says how to fill in the three addresses.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
set(EXTENSION_CATEGORY "Segmentation")
set(EXTENSION_CONTRIBUTORS "The EMASAMSegment contributors")
set(EXTENSION_DESCRIPTION "Mark a lesion on one frame of an ultrasound video and have it outlined on every frame. For research use only.")
set(EXTENSION_DEPENDS "PyTorch")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(EMASAMSegment)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
