# A user's CMake project. EXPECTED is the version that is installed.
# WITH_AUDIO and WITH_MPI say whether those components are.
cmake_minimum_required(VERSION 4.4)
project(user C CXX)

string(REGEX MATCH "^([0-9]+)\\.([0-9]+)" series "${EXPECTED}")
set(major ${CMAKE_MATCH_1})
math(EXPR next "${CMAKE_MATCH_2} + 1")

foreach(request "${major}.${next}" "0.0.1" "0.0...<${series}" "${series};COMPONENTS;absent")
  find_package(kmat ${request} QUIET)
  if(kmat_FOUND)
    message(FATAL_ERROR "kmat ${EXPECTED} answers a request for ${request}")
  endif()
endforeach()
foreach(request "" "${series}" "${EXPECTED};EXACT" "0.0...${major}.${next}")
  find_package(kmat ${request} REQUIRED)
endforeach()

configure_file(../user.c user.cc COPYONLY)
add_executable(user-c ../user.c)
add_executable(user-cxx ${CMAKE_CURRENT_BINARY_DIR}/user.cc)
add_executable(gmm-score ../../../examples/gmm-score.c)
foreach(program user-c user-cxx gmm-score)
  target_link_libraries(${program} PRIVATE kmat::kmat)
endforeach()

if(WITH_AUDIO)
  find_package(kmat REQUIRED COMPONENTS audio)
  add_executable(fbank ../../../examples/fbank.c)
  target_link_libraries(fbank PRIVATE kmat::audio)
endif()

if(WITH_MPI)
  find_package(kmat REQUIRED COMPONENTS mpi)
  add_executable(user-mpi ../user_mpi.c)
  target_link_libraries(user-mpi PRIVATE kmat::mpi)
endif()
