# What `cmake --install` installs, and the two Debian packages that are made of it.
include(GNUInstallDirs)

install(TARGETS forebay COMPONENT relay)
install(TARGETS forebay-emulator COMPONENT emulator)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/sql
        DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT relay)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
        DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT relay)
install(FILES alerts.yml DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy COMPONENT relay)

# The prefix is known only when installing.
set(here ${CMAKE_CURRENT_BINARY_DIR})
install(CODE "
  set(BINDIR \${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR})
  configure_file(${CMAKE_CURRENT_SOURCE_DIR}/forebay.service.in ${here}/forebay.service @ONLY)"
        COMPONENT relay)
install(FILES ${here}/forebay.service DESTINATION lib/systemd/system COMPONENT relay)

# The program prints these itself; a cross build runs it under CMAKE_CROSSCOMPILING_EMULATOR.
add_custom_command(OUTPUT forebay.1 forebay.bash DEPENDS forebay
                   COMMAND forebay man > forebay.1
                   COMMAND forebay completion bash > forebay.bash)
add_custom_target(manual ALL DEPENDS forebay.1 forebay.bash)
install(FILES ${here}/forebay.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT relay)
install(FILES ${here}/forebay.bash RENAME forebay
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT relay)

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_PACKAGE_CONTACT "The Forebay project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Relay from Event Hubs, queues and HTTP into Databricks")
set(CPACK_DEBIAN_RELAY_PACKAGE_NAME forebay)
set(CPACK_DEBIAN_RELAY_DESCRIPTION "It keeps events in a durable local log until Zerobus has them.")
set(CPACK_DEBIAN_RELAY_PACKAGE_DEPENDS "adduser, ca-certificates, init-system-helpers, tzdata")
foreach(script postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_RELAY_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/${script})
endforeach()
set(CPACK_DEBIAN_EMULATOR_PACKAGE_NAME forebay-emulator)
set(CPACK_DEBIAN_EMULATOR_DESCRIPTION "Stand-ins for those services on loopback, for trials.")
include(CPack)
