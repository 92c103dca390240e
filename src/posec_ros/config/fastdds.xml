<?xml version="1.0"?>
<!--
  Our nodes take their data over UDP alone. Fast DDS's shared memory has locks that processes share,
  so one that dies or freezes while holding a lock can stall the guard for seconds.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="posec" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList>
        <locator><udpv4/></locator>
      </defaultUnicastLocatorList>
    </rtps>
  </participant>
</profiles>
