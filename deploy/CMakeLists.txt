# What `cmake --install` installs. scripts/bundle.py adds the libraries to it.
include(GNUInstallDirs)

install(TARGETS forebay forebay-emulator)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/sql
        DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
        DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES alerts.yml DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)

# The prefix is known only when installing.
set(here ${CMAKE_CURRENT_BINARY_DIR})
install(CODE "
  set(BINDIR \${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR})
  configure_file(${CMAKE_CURRENT_SOURCE_DIR}/forebay.service.in ${here}/forebay.service @ONLY)")
install(FILES ${here}/forebay.service DESTINATION lib/systemd/system)

# The program prints these itself; a cross build runs it under CMAKE_CROSSCOMPILING_EMULATOR.
add_custom_command(OUTPUT forebay.1 forebay.bash DEPENDS forebay
                   COMMAND forebay man > forebay.1
                   COMMAND forebay completion bash > forebay.bash)
add_custom_target(manual ALL DEPENDS forebay.1 forebay.bash)
install(FILES ${here}/forebay.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${here}/forebay.bash RENAME forebay
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
