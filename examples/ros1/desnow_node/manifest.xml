<package>
  <description>Lets roslaunch, which starts only the programs of a package, start desnow's node.</description>
</package>
