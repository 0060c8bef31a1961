<?xml version="1.0" encoding="UTF-8"?>
<!-- Keeps a node on this host: UDP on the loopback address, without multicast. -->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
      <AllowMulticast>false</AllowMulticast>
    </General>
    <Discovery>
      <!-- Without multicast, nodes find each other at well-known ports. This many are greeted. -->
      <ParticipantIndex>auto</ParticipantIndex>
      <MaxAutoParticipantIndex>48</MaxAutoParticipantIndex>
      <Peers><Peer Address="127.0.0.1"/></Peers>
    </Discovery>
    <Internal>
      <!-- The usual size holds 40 ms of a humanoid's messages. Linux caps it at net.core.rmem_max. -->
      <SocketReceiveBufferSize max="4MiB"/>
    </Internal>
  </Domain>
</CycloneDDS>
