<?xml version="1.0" encoding="UTF-8"?>
<!-- Keeps a node on this host: UDP on the loopback address, with neither multicast nor shared memory. -->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>simreal_loopback</transport_id>
        <type>UDPv4</type>
        <!-- How many participants of this host a node greets. -->
        <maxInitialPeersRange>48</maxInitialPeersRange>
        <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="simreal_host" is_default_profile="true">
      <rtps>
        <useBuiltinTransports>false</useBuiltinTransports>
        <userTransports><transport_id>simreal_loopback</transport_id></userTransports>
        <builtin>
          <!-- Naming a unicast address here drops the default multicast one. -->
          <metatrafficUnicastLocatorList>
            <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
          </metatrafficUnicastLocatorList>
          <initialPeersList>
            <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
          </initialPeersList>
        </builtin>
      </rtps>
    </participant>
  </profiles>
</dds>
