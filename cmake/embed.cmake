# Makes the text of a file the C string NAME, which `source` includes as "NAME.h".
function(embed_text source name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${bytes})
  file(CONFIGURE OUTPUT generated/${name}.h
    CONTENT "static const char @name@[] = \"@bytes@\";\n" @ONLY)
  set_property(SOURCE ${source} PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
endfunction()

embed_text(src/report/html.c page_css src/report/page.css)
embed_text(src/report/html.c page_js src/report/page.js)
embed_text(src/data/catalogue.c catalogue_text src/data/catalogue.yaml)
