tools:
  parcel_track: PX-2041 is in Leeds, and will be delivered on Friday.
  parcel_quote: It costs 18 euros.
