# find_package(culprit) gives the imported executable culprit::culprit and these functions:
#
#   culprit_add_test(NAME <name> COMMAND <target or program> [<argument>...]
#                    [FAIL_ON <word>...] [OPTIONS <option of culprit run>...]
#                    [WORKING_DIRECTORY <folder>] [PROPERTIES <name> <value>...])
#   culprit_discover_tests(<GoogleTest target> [FAIL_ON <word>...] [OPTIONS <option of culprit run>...]
#                          [PROPERTIES <name> <value>...] [<other argument of gtest_discover_tests>...])
#
# Each test leaves its trace in <build>/culprit-traces. The test culprit.suite runs after them, judges them as one run,
# and writes culprit.sarif and culprit.xml there. CULPRIT_CONFIG names the settings.
cmake_policy(PUSH)
cmake_policy(VERSION 3.18...3.25)

if(NOT TARGET culprit::culprit)
  get_filename_component(_culprit_program "${CMAKE_CURRENT_LIST_DIR}/../../../bin/culprit" ABSOLUTE)
  add_executable(culprit::culprit IMPORTED)
  set_target_properties(culprit::culprit PROPERTIES IMPORTED_LOCATION "${_culprit_program}")
  unset(_culprit_program)
endif()

# Sets `program`, `suite`, and `rules`: the options that every test and the suite's own verdict share.
macro(_culprit_read_project)
  get_target_property(program culprit::culprit IMPORTED_LOCATION)
  set(suite "${CMAKE_BINARY_DIR}/culprit-traces")
  # A build folder need not lie below the sources, so culprit would not find the settings by itself.
  set(config "${CULPRIT_CONFIG}")
  if(NOT config AND EXISTS "${PROJECT_SOURCE_DIR}/culprit.toml")
    set(config "${PROJECT_SOURCE_DIR}/culprit.toml")
  elseif(NOT config AND EXISTS "${CMAKE_SOURCE_DIR}/culprit.toml")
    set(config "${CMAKE_SOURCE_DIR}/culprit.toml")
  endif()
  set(rules "")
  if(config)
    get_filename_component(config "${config}" ABSOLUTE BASE_DIR "${PROJECT_SOURCE_DIR}")
    list(APPEND rules --config "${config}")
  endif()
  set(launcher "${program}" run --suite "${suite}" ${rules} ${arg_OPTIONS})
  if(arg_FAIL_ON)
    list(JOIN arg_FAIL_ON "," words)
    list(APPEND launcher --fail-on "${words}")
  endif()
endmacro()

# The names that gtest_discover_tests finds are known only when ctest starts, so the suite's own two tests are declared
# in a script that ctest reads. The verdict merely follows the tests: as a fixture it would join `ctest -R cpu_only`,
# and fail it for want of CUDA. `tests` is text for that script.
function(_culprit_join_suite tests)
  set(verdict "")
  foreach(word IN ITEMS "${program}" report "${suite}" --suite-only ${rules}
                        --format "sarif=${suite}/culprit.sarif" --format "junit=${suite}/culprit.xml")
    string(APPEND verdict " [==[${word}]==]")
  endforeach()
  string(MD5 id "${tests}")
  set(script "${CMAKE_CURRENT_BINARY_DIR}/culprit-suite-${id}.cmake")
  file(WRITE "${script}" "if(NOT culprit_suite_declared)
  set(culprit_suite_declared 1)
  add_test(culprit.clear [==[${CMAKE_COMMAND}]==] -E rm -rf [==[${suite}]==])
  set_tests_properties(culprit.clear PROPERTIES FIXTURES_SETUP culprit)
  add_test(culprit.suite${verdict})
  set_tests_properties(culprit.suite PROPERTIES DEPENDS culprit.clear)
endif()
set_tests_properties(culprit.suite PROPERTIES DEPENDS ${tests})
")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${script}")
endfunction()

function(culprit_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;WORKING_DIRECTORY" "COMMAND;FAIL_ON;OPTIONS;PROPERTIES")
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "use culprit_add_test(NAME <name> COMMAND <target or program> [<argument>...] ...)")
  endif()
  _culprit_read_project()
  # Decided when the build is generated, since the target may be declared after its test.
  list(GET arg_COMMAND 0 first)
  if(first MATCHES "^[A-Za-z0-9_.:+-]+$")
    list(TRANSFORM arg_COMMAND REPLACE "^.+$"
         "$<$<TARGET_EXISTS:${first}>:$<TARGET_FILE:${first}>>$<$<NOT:$<TARGET_EXISTS:${first}>>:${first}>" AT 0)
  endif()
  if(NOT arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  add_test(NAME "${arg_NAME}" COMMAND ${launcher} --test "${arg_NAME}" -- ${arg_COMMAND}
           WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}")
  if(arg_PROPERTIES)
    set_tests_properties("${arg_NAME}" PROPERTIES ${arg_PROPERTIES})
  endif()
  set_property(TEST "${arg_NAME}" APPEND PROPERTY FIXTURES_REQUIRED culprit)
  _culprit_join_suite("[==[${arg_NAME}]==]")
endfunction()

function(culprit_discover_tests target)
  set(single TEST_LIST TEST_PREFIX TEST_SUFFIX TEST_FILTER WORKING_DIRECTORY DISCOVERY_MODE DISCOVERY_TIMEOUT XML_OUTPUT_DIR)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_PRETTY_TYPES;NO_PRETTY_VALUES" "${single}" "FAIL_ON;OPTIONS;PROPERTIES;EXTRA_ARGS")
  _culprit_read_project()
  if(NOT arg_TEST_LIST)
    set(arg_TEST_LIST "${target}_TESTS")
  endif()
  set(passed ${arg_UNPARSED_ARGUMENTS})
  foreach(keyword IN LISTS single ITEMS EXTRA_ARGS)
    if(DEFINED arg_${keyword})
      list(APPEND passed ${keyword} ${arg_${keyword}})
    endif()
  endforeach()
  foreach(keyword IN ITEMS NO_PRETTY_TYPES NO_PRETTY_VALUES)
    if(arg_${keyword})
      list(APPEND passed ${keyword})
    endif()
  endforeach()

  # gtest_discover_tests reads this property when it is called, and puts it before each test's command.
  set(property TEST_LAUNCHER)
  if(CMAKE_VERSION VERSION_LESS 3.29)
    set(property CROSSCOMPILING_EMULATOR)
  endif()
  get_property(earlier TARGET ${target} PROPERTY ${property})
  set_property(TARGET ${target} PROPERTY ${property} ${launcher} -- ${earlier})
  include(GoogleTest)
  gtest_discover_tests(${target} ${passed} PROPERTIES ${arg_PROPERTIES} FIXTURES_REQUIRED culprit)
  set_property(TARGET ${target} PROPERTY ${property} ${earlier})
  _culprit_join_suite("\"\${${arg_TEST_LIST}}\"")
endfunction()

cmake_policy(POP)
