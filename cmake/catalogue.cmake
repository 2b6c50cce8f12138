# The catalogue of public datasets becomes the C string catalogue_text.
set(catalogue ${PROJECT_SOURCE_DIR}/src/data/catalogue.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${catalogue})
file(READ ${catalogue} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
file(CONFIGURE OUTPUT generated/catalogue_text.h
  CONTENT "static const char catalogue_text[] = {@bytes@ 0};\n" @ONLY)
set_property(SOURCE src/data/catalogue.c PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
