cmake_minimum_required(VERSION 3.19)
project(consumer C CXX)

foreach(wrong IN ITEMS "0.0.1" "99" "0.0.1...<${VERSION}")
  find_package(mstasks ${wrong} QUIET)
  if(mstasks_FOUND)
    message(FATAL_ERROR "mstasks ${mstasks_VERSION} was taken for ${wrong}")
  endif()
endforeach()
find_package(mstasks 0.0.1...99 REQUIRED)
find_package(mstasks ${VERSION} REQUIRED)
find_package(mstasks ${VERSION} EXACT REQUIRED)

add_executable(static ../consumer.c)
target_link_libraries(static PRIVATE mstasks::static)

add_executable(shared ../consumer.cc)
target_link_libraries(shared PRIVATE mstasks::shared)
