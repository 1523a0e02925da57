# Compiles the page into the viewer. esbuild only strips the types; `./setup lint` checks them.
find_program(CULPRIT_ESBUILD esbuild REQUIRED)

set(html "${CMAKE_CURRENT_LIST_DIR}")
set(built "${CMAKE_CURRENT_BINARY_DIR}/html")
file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS "${html}/page/*" "${html}/vendor/*")
add_custom_command(
  OUTPUT "${built}/shell.cc"
  BYPRODUCTS "${built}/main.js" "${built}/style.css"
  COMMAND "${CULPRIT_ESBUILD}" page/main.ts page/style.css --bundle --minify --target=es2020 --log-level=warning
          "--outdir=${built}"
  COMMAND Python3::Interpreter embed.py --markup page/page.html --styles vendor/uPlot.min.css "${built}/style.css"
          --scripts vendor/uPlot.iife.min.js "${built}/main.js" --licence vendor/LICENSE --output "${built}/shell.cc"
  WORKING_DIRECTORY "${html}"
  DEPENDS ${page_sources} "${html}/embed.py"
  COMMENT "Bundling the page"
  VERBATIM)
target_sources(culprit_viewer PRIVATE "${built}/shell.cc")
install(FILES "${html}/vendor/LICENSE" DESTINATION share/doc/culprit/licences RENAME uplot)
